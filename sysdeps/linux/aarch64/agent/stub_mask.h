/* The unwind rule of the stubs must take the signature off a return address, and only the running
 * kernel knows which bits that has. The tracer puts the true mask in place of these bytes. */
#pragma once

#define STUB_MASK_PLACEHOLDER 0x73, 0x74, 0x75, 0x62, 0x4d, 0x41, 0x53, 0x4b

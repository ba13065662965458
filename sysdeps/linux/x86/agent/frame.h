/* The layout of struct agent_frame, for the trampolines. */
#pragma once

#define FRAME_R10 264
#define FRAME_R11 272
#define FRAME_FLAGS 280
#define FRAME_POINTER 288
#define FRAME_TARGET 296
#define FRAME_DESTINATION 304
#define FRAME_RAX 312
#define FRAME_LINK 320
#define FRAME_RETURN_ADDRESS 328
#define FRAME_SIZE 336

/* From a struct agent_site to where its thunk's call returns, and to its `go`. */
#define SITE_TO_RETURN 62
#define SITE_TO_GO 67

/* From a stub to where its second call returns. */
#define STUB_TO_RETURN 14

/* The layout of struct agent_probe_frame. */
#define PROBE_HANDS_OVER 128
#define PROBE_FLAGS 136
#define PROBE_LINK 144

#define RED_ZONE 128

/* The layout of struct agent_frame, for the trampolines. */
#pragma once

#define FRAME_TEMPORARIES 264
#define FRAME_DESTINATION 328
#define FRAME_RECORD 336
#define FRAME_SIZE 352

/* The layout of struct agent_frame, for the trampolines. */
#pragma once

#define FRAME_TEMPORARIES 264
#define FRAME_FLAGS 328
#define FRAME_DESTINATION 336
#define FRAME_TARGET 344
#define FRAME_RECORD 352
#define FRAME_SIZE 368

/* The same of struct agent_probe_frame. */
#define PROBE_HANDS_OVER 256
#define PROBE_FLAGS 264
#define PROBE_LINK 272
#define PROBE_SIZE 288

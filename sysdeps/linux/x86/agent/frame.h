/* The layout of struct agent_frame, for the trampolines. */
#pragma once

#define FRAME_RAX 264
#define FRAME_R10 272
#define FRAME_R11 280
#define FRAME_RETURN_ADDRESS 288
#define FRAME_POINTER 296
#define FRAME_DESTINATION 304
#define FRAME_SIZE 312

/* From a struct agent_site to where its thunk's call returns. */
#define SITE_TO_RETURN 62

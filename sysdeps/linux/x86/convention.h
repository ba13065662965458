/* The System V conventions of x86.
 *
 * x86-64 words: rdi, rsi, rdx, rcx, r8 and r9 at entry; rax and rdx at return.
 * i386 words: none at entry; eax and edx at return. Further words, in moves.c, serve other
 * conventions. */
#pragma once

#include "sysdeps/convention.h"

extern const struct abi_model model_x86_64, model_i386;
extern const struct convention convention_x86_64, convention_i386, convention_windows;
extern const struct move_reader moves_x86_64, moves_i386;

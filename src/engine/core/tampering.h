/* --inject: makes calls fail, return a value or take longer. The functions that it names stay on
 * traps. */
#pragma once

#include "engine/core/state.h"

/* These count a call at its entry, and give the rule that applies to it, or NULL. A delay has then
 * been arranged. */
const struct inject_rule *tampering_judge_call(struct task *task, const struct probe_site *site,
                                               const struct call_frame *call);
const struct inject_rule *tampering_judge_syscall(struct task *task, const struct probe *probe,
                                                  const struct syscall_stop *stop);

/* For a rule without a delay: puts the thread after the call, with its result. */
void tampering_skip_call(struct task *task, const struct inject_rule *rule,
                         const struct probe_site *site, const struct call_frame *call);

/* At the exit of a system call, or at a detach: gives the thread the result that it is to have
 * instead, if there is one. */
void tampering_end_syscall(struct task *task, int64_t *result);

/* Names the rules that never applied. */
void tampering_report(const struct core *core);

#include "engine/core/policy.h"

void policy_site_added(struct space *space, const struct edit *edit, bool is_unused)
{
    if (space_core(space)->config->engine == CHOOSE_FAST)
        VECTOR_PUSH(&traced_space(space)->offers,
                    (struct offer){edit->address, is_unused ? space->loop->stops_handled : 0});
}

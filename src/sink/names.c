#include "sink/names.h"

enum { MAX_NAMES = 1 << 20 };

void thread_names_note(struct thread_names *names, const struct event *event)
{
    if (event->kind == EVENT_NAME && names->by_id.count < MAX_NAMES)
        free(map_put(&names->by_id, event->thread, alloc_string(event->name)));
}

const char *thread_names_get(const struct thread_names *names, uint32_t id)
{
    const char *name = map_get(&names->by_id, id);
    return name ? name : "";
}

void thread_names_free(struct thread_names *names)
{
    map_free_with_values(&names->by_id);
}

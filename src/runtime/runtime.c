#include "runtime/runtime.h"

const struct runtime *const runtimes[] = {&runtime_python, &runtime_ruby, &runtime_php,
                                          &runtime_perl};
const size_t runtime_count = COUNT_OF(runtimes);

size_t runtime_walk(const struct interpreters *interpreters, struct walk *walk)
{
    walk->count = 0;
    walk->is_selective = true;
    if (walk->innermost == WALK_NO_FRAME)
        return 0;
    for (size_t i = 0; i < interpreters->count && !walk->count; i++) {
        walk->interpreter = &interpreters->items[i];
        runtimes[walk->interpreter->runtime]->walk(walk);
    }
    return walk->count;
}

/* For -y: a consumer that names the addresses in the records of either engine, and passes them on.
 */
#pragma once

#include "base/buffer.h"
#include "process/loop.h"
#include "record/record.h"

struct naming {
    struct record_consumer consumer;
    struct record_consumer *next;
    const struct loop *loop;
    struct buffer room; /* for the owner to free */
};

struct record_consumer *naming_init(struct naming *naming, const struct loop *loop,
                                    struct record_consumer *next);

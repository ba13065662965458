/* Copies one value, following its nodes through pointers, arrays and structs. */
#include "capture/machine.h"

/* So much of an element decides whether it is all zero. */
enum { ZERO_TEST_MAX = 512 };

/* An open array or struct. The innermost is at machine.end, and its parents come after it. */
struct __attribute__((packed, may_alias)) frame {
    address_t address;
    uint32_t node;
    uint32_t head;    /* offset in the payload */
    uint32_t count;   /* of elements or fields */
    uint32_t next;    /* the one to look at next */
    uint32_t written; /* items */
    uint8_t level;    /* recursive pointers followed on the way here */
    bool is_local;
};

_Static_assert(sizeof(struct frame) <= CAPTURE_FRAME_SIZE, "plans leave room for frames");

static const struct capture_node *node_at(const struct machine *machine, uint32_t index)
{
    return capture_nodes(machine->program) + index;
}

static struct frame *frame_at(const struct machine *machine, uint32_t outward)
{
    return (struct frame *)machine->end + outward;
}

static struct spot spot_of(const struct frame *frame, uint64_t offset)
{
    return (struct spot){frame->address + offset, frame->is_local};
}

static bool is_readable(struct machine *machine, struct spot spot)
{
    address_t page = align_down(spot.address, MACHINE_PAGE);
    uint8_t byte;
    if (spot.is_local || page == machine->readable_page)
        return true;
    if (!machine_read(machine, spot, &byte, 1))
        return false;
    machine->readable_page = page;
    return true;
}

static bool is_all_zero(struct machine *machine, struct spot spot, size_t size)
{
    size = MIN(size, ZERO_TEST_MAX);
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word;
        if (!machine_load(machine, spot_after(spot, at), MIN(size - at, 8), &word) || word)
            return false;
    }
    return true;
}

static bool read_field(struct machine *machine, uint32_t index, uint64_t *value, bool *is_signed)
{
    for (uint32_t outward = 0; outward < machine->depth; outward++) {
        const struct frame *frame = frame_at(machine, outward);
        const struct capture_node *node = node_at(machine, frame->node);
        if (node->kind != NODE_STRUCT)
            continue;
        if (index >= node->limit)
            return false;
        const struct capture_node *field = node_at(machine, node->target + index);
        *is_signed = field->integer.is_signed;
        return machine_integer_at(machine, spot_of(frame, field->size), field->integer, value);
    }
    return false;
}

/* Applies what else the prototype says of an array's length. */
static bool bound_length(struct machine *machine, const struct capture_node *node, struct spot spot,
                         uint64_t *count)
{
    if (node->length_is_end) {
        if (*count < spot.address)
            return false;
        *count = (*count - spot.address) / node->size;
    }
    if (node->length_in_bits)
        *count = *count / 8 + (*count % 8 != 0);
    uint64_t cap;
    if (!node->cap_integer.size)
        return true;
    if (!machine_integer_from(machine, &node->cap, node->cap_integer, &cap))
        return false;
    if (node->cap_integer.is_signed && (int64_t)cap < 0)
        cap = 0;
    if (node->cap_is_shared)
        cap -= MIN(cap, machine->result_taken);
    *count = MIN(*count, cap);
    if (node->cap_is_shared)
        machine->result_taken += *count;
    return true;
}

static bool read_length(struct machine *machine, const struct capture_node *node, struct spot spot,
                        uint64_t *count)
{
    bool is_signed = node->integer.is_signed;
    if (node->length.kind == SOURCE_ENDLESS)
        *count = UINT64_MAX;
    else if (node->length.kind == SOURCE_CONSTANT)
        *count = node->length.offset;
    else if (node->length.kind == SOURCE_FIELD
                 ? !read_field(machine, node->length.offset, count, &is_signed)
                 : !machine_integer_from(machine, &node->length, node->integer, count))
        return false;

    uint64_t times = 1;
    if (node->times_integer.size &&
        !machine_integer_from(machine, &node->times, node->times_integer, &times))
        return false;
    if ((is_signed && (int64_t)*count < 0) || (node->times_integer.is_signed && (int64_t)times < 0))
        *count = node->until_zero ? UINT64_MAX : 0;
    else if (__builtin_mul_overflow(*count, times, count))
        *count = UINT64_MAX;
    if (!bound_length(machine, node, spot, count))
        return false;

    /* Registers hold only the bytes that the type's size counts. */
    return !spot.is_local || (*count <= node->extent && *count * node->size <= node->extent);
}

static bool open_list(struct machine *machine, const struct capture_node *node, struct spot spot,
                      uint64_t count, uint8_t level)
{
    if (count && !is_readable(machine, spot))
        return false;
    if (machine->depth >= PAYLOAD_MAX_DEPTH) {
        machine_put(machine, PAYLOAD_TOO_DEEP, 0);
    } else if (machine_room(machine) < PAYLOAD_HEAD_MAX + sizeof(struct frame)) {
        machine_put(machine, PAYLOAD_LIST_CUT, 0);
    } else {
        machine->end -= sizeof(struct frame);
        machine->depth++;
        *frame_at(machine, 0) = (struct frame){
            .address = spot.address,
            .is_local = spot.is_local,
            .node = (uint32_t)(node - node_at(machine, 0)),
            .head = (uint32_t)(machine->at - machine->run->payload),
            .count = (uint32_t)MIN(count, UINT32_MAX),
            .level = level,
        };
        machine_put(machine, PAYLOAD_LIST, MIN(count, node->limit));
    }
    return true;
}

static void close_list(struct machine *machine, enum payload_tag tag)
{
    const struct frame *frame = frame_at(machine, 0);
    head_amend(machine->run->payload + frame->head, tag, frame->written);
    machine->end += sizeof *frame;
    machine->depth--;
}

/* If the struct `node` at `address` is open, writes how many structs up it is. */
static bool put_if_open(struct machine *machine, uint32_t node, address_t address)
{
    uint32_t structs = 0;
    for (uint32_t outward = 0; outward < machine->depth; outward++) {
        const struct frame *frame = frame_at(machine, outward);
        if (frame->node == node && frame->address == address && !frame->is_local) {
            machine_put(machine, PAYLOAD_RECURSE, structs);
            return true;
        }
        structs += node_at(machine, frame->node)->kind == NODE_STRUCT;
    }
    return false;
}

/* Writes the item of a pointer that is not to be followed. */
static bool put_if_last(struct machine *machine, const struct capture_node *pointer,
                        address_t address, uint8_t level)
{
    if (pointer->kind == NODE_ADDRESS || machine->is_shallow ||
        (!address && !pointer->null_is_empty)) {
        if (pointer->has_name)
            machine_put_stream_name(machine, address);
        machine_put(machine, PAYLOAD_ADDRESS, address);
        return true;
    }
    if (!pointer->is_recursive)
        return false;
    if (node_at(machine, pointer->target)->kind == NODE_STRUCT &&
        put_if_open(machine, pointer->target, address))
        return true;
    if (level < machine->program->recursion_limit)
        return false;
    machine_put(machine, PAYLOAD_TOO_DEEP, 0);
    return true;
}

/* Of the byte that was written last. */
static void clear_spare_bits(struct machine *machine, const struct capture_node *node)
{
    uint64_t bits;
    if (machine_integer_from(machine, &node->length, node->integer, &bits) && bits % 8)
        machine->at[-1] &= (uint8_t)((1U << bits % 8) - 1);
}

/* Returns false, with nothing written, if `spot` cannot be read. */
static bool put_in_place(struct machine *machine, const struct capture_node *node, struct spot spot,
                         uint8_t level)
{
    uint64_t number;
    if (node->kind == NODE_INTEGER) {
        if (!machine_integer_at(machine, spot, node->integer, &number))
            return false;
        if (node->has_name)
            machine_put_descriptor_name(machine, number);
        machine_put_integer(machine, PAYLOAD_NUMBER, number, node->integer.is_signed);
        return true;
    }
    if (node->kind == NODE_STRUCT)
        return open_list(machine, node, spot, node->limit, level);
    if (node->kind == NODE_UNKNOWN || !read_length(machine, node, spot, &number)) {
        machine_put(machine, PAYLOAD_UNKNOWN, 0);
        return true;
    }
    if (node->kind == NODE_ARRAY)
        return open_list(machine, node, spot, number, level);
    if (node->kind == NODE_SOCKADDR)
        return machine_put_sockaddr(machine, spot, number);
    struct byte_run run = {number, node->limit, node->size, node->until_zero};
    const uint8_t *head = machine->at;
    if (!machine_put_bytes(machine, spot, &run))
        return false;
    if (node->length_in_bits && number && *head >> 4 == PAYLOAD_BYTES)
        clear_spare_bits(machine, node);
    return true;
}

/* Returns the case that applies, or NULL, having written the head of its item or all of it. */
static const struct capture_node *choose_case(struct machine *machine,
                                              const struct capture_node *variant, struct spot spot)
{
    const struct capture_source *source = &variant->length;
    uint64_t selector;
    bool is_signed, is_known;
    if (source->kind == SOURCE_TAG)
        is_known = machine_integer_at(machine, spot_after(spot, source->offset), variant->integer,
                                      &selector);
    else if (source->kind == SOURCE_FIELD)
        is_known = read_field(machine, source->offset, &selector, &is_signed);
    else
        is_known = machine_integer_from(machine, source, variant->integer, &selector);

    for (uint32_t i = 0; is_known && i < variant->limit; i++) {
        const struct capture_node *choice = node_at(machine, variant->target + i);
        if (selector - choice->first > choice->last - choice->first)
            continue;
        if (choice->is_hidden) {
            machine_put(machine, PAYLOAD_ABSENT, 0);
            return NULL;
        }
        if (machine_room(machine) < 2 * PAYLOAD_HEAD_MAX)
            break;
        machine_put(machine, PAYLOAD_CASE, i);
        machine->is_shallow &= !choice->is_input;
        return choice;
    }
    machine_put(machine, PAYLOAD_UNKNOWN, 0);
    return NULL;
}

/* Writes a whole item, or opens a list. */
static void start_item(struct machine *machine, const struct capture_node *node, struct spot spot,
                       uint8_t level)
{
    address_t followed = 0;
    bool readable = true;
    while (node->kind == NODE_POINTER || node->kind == NODE_ADDRESS || node->kind == NODE_VARIANT) {
        address_t address;
        if (node->kind == NODE_VARIANT) {
            readable = is_readable(machine, spot);
            if (!readable)
                break;
            const struct capture_node *choice = choose_case(machine, node, spot);
            if (!choice)
                return;
            spot = spot_after(spot, choice->size);
            node = node_at(machine, choice->target);
            continue;
        }
        readable = machine_load_pointer(machine, spot, &address);
        if (!readable)
            break;
        if (put_if_last(machine, node, address, level))
            return;
        level += node->is_recursive;
        followed = address;
        spot = spot_remote(address);
        node = node_at(machine, node->target);
    }
    if (!readable || !put_in_place(machine, node, spot, level))
        machine_put(machine, followed ? PAYLOAD_UNREADABLE : PAYLOAD_UNKNOWN, followed);
}

struct member {
    const struct capture_node *node; /* NULL after the last */
    struct spot spot;
    bool cut; /* there was more */
};

static struct member next_field(struct machine *machine, struct frame *frame,
                                const struct capture_node *list)
{
    while (frame->next < frame->count) {
        const struct capture_node *field = node_at(machine, list->target + frame->next++);
        if (!field->is_hidden)
            return (struct member){node_at(machine, field->target), spot_of(frame, field->size),
                                   false};
    }
    return (struct member){0};
}

static struct member next_element(struct machine *machine, struct frame *frame,
                                  const struct capture_node *list)
{
    struct spot spot = spot_of(frame, (uint64_t)frame->next * list->size);
    if (frame->next == frame->count || (list->until_zero && is_all_zero(machine, spot, list->size)))
        return (struct member){0};
    if (frame->next == list->limit || !is_readable(machine, spot))
        return (struct member){.cut = true};
    frame->next++;
    return (struct member){node_at(machine, list->target), spot, false};
}

/* Closes the lists that are done, up to the next value to copy. */
static struct member next_member(struct machine *machine)
{
    while (machine->depth) {
        struct frame *frame = frame_at(machine, 0);
        const struct capture_node *list = node_at(machine, frame->node);
        struct member member = list->kind == NODE_STRUCT ? next_field(machine, frame, list)
                                                         : next_element(machine, frame, list);
        if (member.node && machine->items_left && machine_room(machine) >= PAYLOAD_HEAD_MAX) {
            machine->items_left--;
            frame->written++;
            return member;
        }
        close_list(machine, member.node || member.cut ? PAYLOAD_LIST_CUT : PAYLOAD_LIST);
    }
    return (struct member){0};
}

void machine_put_value(struct machine *machine, const struct capture_node *node, struct spot spot)
{
    struct member member = {node, spot, false};
    do {
        uint8_t level = machine->depth ? frame_at(machine, 0)->level : 0;
        start_item(machine, member.node, member.spot, level);
        member = next_member(machine);
    } while (member.node);
}

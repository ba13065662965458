#include "sysdeps/aarch64/instruction.h"

#include <string.h>

static const struct pattern {
    uint32_t mask, value;
    enum a64_form form;
} patterns[] = {
    {0x1f000000, 0x10000000, A64_ADDRESS},
    {0xffc00000, 0xf9400000, A64_LOAD},
    {0xbf800000, 0x91000000, A64_ADD_IMMEDIATE},
    {0xffe0ffe0, 0xaa0003e0, A64_MOVE},
    {0xfc000000, 0x14000000, A64_JUMP},
    {0xfc000000, 0x94000000, A64_CALL},
    {0xff000000, 0x54000000, A64_BRANCH},
    {0x7c000000, 0x34000000, A64_BRANCH},
    {0xfefff000, 0xd61f0000, A64_JUMP_REGISTER},
    {0xfefff000, 0xd63f0000, A64_CALL_REGISTER},
    {0xfffff000, 0xd65f0000, A64_RETURN},
    {0xff000000, 0xd8000000, A64_IDLE},
    {0x3f000000, 0x18000000, A64_LOAD_LITERAL},
    {0x3f000000, 0x1c000000, A64_LOAD_VECTOR_LITERAL},
    {0xffffffff, A64_NOP, A64_IDLE},
    {0xffffff3f, 0xd503241f, A64_IDLE},
    {0xffe0001f, A64_BRK, A64_BREAK},
    {0xffe0001f, A64_SVC, A64_SYSCALL},
    {0x3fe00000, 0x08400000, A64_LOAD_EXCLUSIVE},
    {0xbfe00000, 0x88600000, A64_LOAD_EXCLUSIVE}, /* of a pair */
    {0x3fe00000, 0x08000000, A64_STORE_EXCLUSIVE},
    {0xbfe00000, 0x88200000, A64_STORE_EXCLUSIVE},
};

static int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (a64_bits(word, lowest, count) ^ sign) - sign;
}

static unsigned branch_width(uint32_t word)
{
    bool tests_a_bit = (word & 0x7e000000) == 0x36000000;
    return tests_a_bit ? 14 : 19;
}

static address_t target_of(enum a64_form form, uint32_t word, address_t address)
{
    switch (form) {
    case A64_JUMP:
    case A64_CALL:
        return address + signed_bits(word, 0, 26) * A64_SIZE;
    case A64_BRANCH:
        return address + signed_bits(word, 5, branch_width(word)) * A64_SIZE;
    case A64_LOAD_LITERAL:
    case A64_LOAD_VECTOR_LITERAL:
        return address + signed_bits(word, 5, 19) * A64_SIZE;
    case A64_ADDRESS: {
        int64_t distance = signed_bits(word, 5, 19) * 4 + a64_bits(word, 29, 2);
        bool of_page = word >> 31;
        return of_page ? align_down(address, A64_PAGE) + distance * A64_PAGE : address + distance;
    }
    default:
        return 0;
    }
}

struct a64_instruction a64_decode(uint32_t word, address_t address)
{
    struct a64_instruction decoded = {.word = word,
                                      .d = a64_bits(word, 0, 5),
                                      .n = a64_bits(word, 5, 5),
                                      .m = a64_bits(word, 16, 5),
                                      .address = address};
    for (size_t i = 0; i < COUNT_OF(patterns) && decoded.form == A64_OTHER; i++)
        if ((word & patterns[i].mask) == patterns[i].value)
            decoded.form = patterns[i].form;
    decoded.target = target_of(decoded.form, word, address);
    int64_t field = a64_bits(word, 10, 12);
    if (decoded.form == A64_LOAD)
        decoded.immediate = field * 8;
    else if (decoded.form == A64_ADD_IMMEDIATE)
        decoded.immediate = (field << 12 * a64_bits(word, 22, 1)) * (word >> 30 & 1 ? -1 : 1);
    return decoded;
}

bool a64_at(const struct code *code, size_t index, struct a64_instruction *instruction)
{
    uint32_t word;
    if (index >= code->size / A64_SIZE || code->address % A64_SIZE)
        return false;
    memcpy(&word, code->bytes + index * A64_SIZE, sizeof word);
    *instruction = a64_decode(word, code->address + index * A64_SIZE);
    return true;
}

bool a64_read(struct memory_reader *memory, address_t address, struct a64_instruction *instruction)
{
    uint8_t bytes[A64_SIZE];
    return memory_read_all(memory, address, bytes, sizeof bytes) &&
           a64_at(&(struct code){bytes, sizeof bytes, address}, 0, instruction);
}

bool a64_leaves(const struct a64_instruction *instruction)
{
    return instruction->form >= A64_JUMP_REGISTER && instruction->form <= A64_CALL;
}

static bool fits(int64_t value, unsigned bits)
{
    return value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1);
}

bool a64_jump_reaches(address_t from, address_t to)
{
    return fits((int64_t)(to - from), 28);
}

uint32_t a64_jump(address_t from, address_t to)
{
    return 0x14000000 | a64_bits((uint32_t)(to - from), 2, 26);
}

uint32_t a64_rebranch(uint32_t word, int32_t distance)
{
    unsigned width = branch_width(word);
    return (word & ~(((1U << width) - 1) << 5)) | a64_bits((uint32_t)distance, 2, width) << 5;
}

bool a64_address(unsigned d, address_t from, address_t to, uint32_t words[2])
{
    int64_t pages = (int64_t)(to / A64_PAGE - from / A64_PAGE);
    uint32_t field = (uint32_t)pages;
    words[0] = 0x90000000 | a64_bits(field, 0, 2) << 29 | a64_bits(field, 2, 19) << 5 | d;
    words[1] = 0x91000000 | (uint32_t)(to % A64_PAGE) << 10 | d << 5 | d;
    return fits(pages, 21);
}

/* Which bits are a signature is the same for all processes. This is xpaclri, which does nothing
 * on a processor that does not sign. */
address_t a64_strip(address_t address)
{
    __asm__("mov x30, %0\n\thint #7\n\tmov %0, x30" : "+r"(address) : : "x30");
    return address;
}

/* Questions about A64 code; abi.h says what each one means. */
#pragma once

#include "sysdeps/abi.h"

bool a64_is_short(const struct abi *abi, const struct code *code);
bool a64_is_boundary(const struct abi *abi, const struct code *code, address_t address);
bool a64_jumps_into(const struct abi *abi, const struct code *code, address_t lowest,
                    address_t highest);
size_t a64_go_prologue(const struct abi *abi, const struct code *function);

void a64_find_got_slot_uses(const struct abi *abi, const struct code *code,
                            struct got_slot_search *search);
bool a64_uses_got_slot(const struct abi *abi, const struct code *code,
                       const struct registers *registers, struct memory_reader *memory,
                       address_t slot);

bool a64_is_signal_return(struct memory_reader *code, address_t address);
enum return_address_kind a64_classify_return_address(const struct abi *abi,
                                                     struct memory_reader *code,
                                                     address_t return_address);
bool a64_call_leads_to(const struct abi *abi, const struct registers *registers,
                       struct memory_reader *code, address_t return_address, address_t lowest,
                       address_t highest, struct call_target *target);

bool a64_errno_offset(const struct abi *abi, struct memory_reader *code, address_t function,
                      int64_t *offset);

bool a64_usdt_operand(const char *text, size_t size, const struct registers *registers,
                      struct memory_reader *memory, struct symbol_finder *symbols, uint64_t *value);

# Real programs and libraries for the tests of ELF files and of unwinding.
set(elf_inputs ${CMAKE_CURRENT_BINARY_DIR}/elf-inputs)
file(GLOB elf_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/inputs/*)
add_custom_command(OUTPUT ${elf_inputs}/done DEPENDS ${elf_sources}
                   COMMAND ${CMAKE_CURRENT_LIST_DIR}/inputs/make-all ${elf_inputs})
add_custom_target(elf_inputs DEPENDS ${elf_inputs}/done)
foreach(test IN ITEMS elf_test_image elf_test_debug elf_test_damage unwind_test_unwind)
    add_dependencies(${test} elf_inputs)
    target_compile_definitions(${test} PRIVATE INPUTS="${elf_inputs}/")
endforeach()

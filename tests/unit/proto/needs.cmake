# Libraries with debug information of several kinds, for test_debug.c. clang would leave std::string
# undescribed.
set(programs ${CMAKE_CURRENT_LIST_DIR}/programs)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/described)
file(MAKE_DIRECTORY ${folder})
foreach(flag IN ITEMS gdwarf-4 gdwarf-5 gsplit-dwarf g1)
    add_custom_command(
        OUTPUT ${folder}/${flag}.so
        COMMAND gcc -O2 -g -${flag} -fsigned-char -fPIC -fno-semantic-interposition -c
                ${programs}/described.c -o ${folder}/${flag}.c.o
        COMMAND gcc -O2 -g -${flag} -fsigned-char -fPIC -std=c++17 -fno-exceptions -c
                ${programs}/described.cc -o ${folder}/${flag}.cc.o
        COMMAND gcc -shared ${folder}/${flag}.c.o ${folder}/${flag}.cc.o
                -o ${folder}/${flag}.so
        DEPENDS ${programs}/described.c ${programs}/described.cc
        VERBATIM)
    target_sources(proto_test_debug PRIVATE ${folder}/${flag}.so)
endforeach()
target_compile_definitions(proto_test_debug PRIVATE DESCRIBED="${folder}")

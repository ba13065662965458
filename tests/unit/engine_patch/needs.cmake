# Both ends of a ring in one program, under ThreadSanitizer. It goes by C11's memory order, so it
# finds on any processor what only a weakly ordered one would get wrong.
if(NOT LTRACE_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/ordering/*.c)
    add_executable(engine_patch_test_ordering ${sources} ${PROJECT_SOURCE_DIR}/src/agent/ring.c
                                      ${PROJECT_SOURCE_DIR}/src/engine/patch/drain.c)
    target_include_directories(engine_patch_test_ordering PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}
                               ${PROJECT_SOURCE_DIR}/sysdeps/linux/${LTRACE_ARCH}/agent)
    target_compile_options(engine_patch_test_ordering PRIVATE -g -fsanitize=thread)
    target_link_options(engine_patch_test_ordering PRIVATE -fsanitize=thread)
    target_link_libraries(engine_patch_test_ordering lt_engine_patch ${LIBCMOCKA})

    # The sanitizer cannot start where addresses have many random bits.
    add_test(NAME engine_patch_test_ordering COMMAND setarch -R $<TARGET_FILE:engine_patch_test_ordering>)
    set_tests_properties(engine_patch_test_ordering PROPERTIES TIMEOUT 120 LABELS engine_patch)
endif()

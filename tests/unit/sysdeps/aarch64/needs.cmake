# What `tests/run-aarch64 --quick` runs.
add_custom_target(aarch64_quick)
add_dependencies(aarch64_quick ltrace plan_test_calls sysdeps_test_analysis sysdeps_test_displace)

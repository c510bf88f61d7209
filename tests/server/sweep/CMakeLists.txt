tiletune_test(sweep_test USES tiletune_sweep)

add_library(stand_in_nvml MODULE stand_in_nvml.cpp)
add_dependencies(sweep_test stand_in_nvml)

# These drive the program itself, with scripted runners.
tiletune_python_tests(sweep commands/test_*.py)

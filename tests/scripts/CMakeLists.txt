add_executable(skipping_program fixtures/skipping_program.cpp)
target_link_libraries(skipping_program PRIVATE tiletune_options GTest::gtest_main)
target_compile_options(skipping_program PRIVATE -O0)

tiletune_python_tests(scripts *_test.py)

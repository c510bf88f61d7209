add_library(tiletune_device_checks STATIC attention_cases.cpp attention_form_cases.cpp cases.cpp gemm_cases.cpp)
target_link_libraries(tiletune_device_checks PUBLIC tiletune_worker)
target_compile_options(tiletune_device_checks PRIVATE -O0)

add_library(tiletune_reference_checks OBJECT tested_device.cpp attention_reference.cpp gemm_reference.cpp
  broken_gemm_forms.cpp)
target_link_libraries(tiletune_reference_checks PUBLIC tiletune_device_checks GTest::gtest)
target_compile_options(tiletune_reference_checks PRIVATE -O0)

tiletune_test(device_test USES tiletune_reference_checks)
target_sources(device_test PRIVATE named_device.cpp)

# Without a GPU, only the emulator runs the references' device source.
add_executable(emulated_references emulated_device.cpp)
target_link_libraries(emulated_references PRIVATE tiletune_reference_checks tiletune_emulator GTest::gtest_main)
add_test(NAME emulated_references COMMAND emulated_references)
set_tests_properties(emulated_references PROPERTIES SKIP_REGULAR_EXPRESSION "needs clang" TIMEOUT 600)

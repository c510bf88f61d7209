tiletune_test(hip_test USES tiletune_device_checks)
add_dependencies(hip_test stand_in_hip tiletune_cli)

# Our declarations are compared with ROCm's headers: the installed ones, or those from scripts/fetch-hiprtc.
add_executable(hip_abi_test abi.cpp)
target_link_libraries(hip_abi_test PRIVATE tiletune_runtime GTest::gtest_main)
find_path(HIP_HEADERS hip/hip_runtime_api.h
  HINTS ENV ROCM_PATH ENV HIP_PATH /opt/rocm ${CMAKE_BINARY_DIR}/hip-headers PATH_SUFFIXES include)
if(HIP_HEADERS)
  target_include_directories(hip_abi_test SYSTEM PRIVATE ${HIP_HEADERS})
  target_compile_definitions(hip_abi_test PRIVATE __HIP_PLATFORM_AMD__)
endif()
gtest_discover_tests(hip_abi_test DISCOVERY_MODE PRE_TEST)

tiletune_python_test(examples.vllm_moe vllm_moe_test TORCH)
set_property(TEST examples.vllm_moe APPEND PROPERTY ENVIRONMENT
  PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/fixtures:${PROJECT_SOURCE_DIR}/examples/runners:${PROJECT_SOURCE_DIR}/client/python)
tiletune_python_test(examples.vllm_moe_problems vllm_moe_problems_test)

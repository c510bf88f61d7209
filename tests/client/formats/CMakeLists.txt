add_test(NAME formats_commands COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/commands_test.sh $<TARGET_FILE:tiletune_cli>)
tiletune_python_test(formats_vllm vllm_files_test)

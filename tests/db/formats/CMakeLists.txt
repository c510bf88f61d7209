find_package(nlohmann_json REQUIRED)
tiletune_test(formats_test USES tiletune_formats nlohmann_json::nlohmann_json)

find_package(nlohmann_json REQUIRED)
tiletune_part(tiletune_worker FOLDERS . USES tiletune_user nlohmann_json::nlohmann_json)

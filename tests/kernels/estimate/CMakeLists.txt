find_package(Eigen3 REQUIRED NO_MODULE)

add_library(estimate_fit STATIC ${PROJECT_SOURCE_DIR}/scripts/bench/estimate_fit.cpp)
target_link_libraries(estimate_fit PUBLIC tiletune_space PRIVATE Eigen3::Eigen)

add_executable(fit_estimate ${PROJECT_SOURCE_DIR}/scripts/bench/fit_estimate.cpp)
target_link_libraries(fit_estimate PRIVATE estimate_fit tiletune_formats)

tiletune_test(estimate_fit_test USES estimate_fit)

# What `cmake --install` puts in place, and the .deb that `cpack` makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS tiletune_cli)
install(TARGETS tiletune_shared EXPORT tiletune)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/lib/include/ TYPE INCLUDE)
set(python_folder lib/python3/dist-packages)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/python/tiletune DESTINATION ${python_folder}
  PATTERN __pycache__ EXCLUDE)

# The Python package finds the library through a link, whatever the prefix and the library's folder are.
cmake_path(SET library ../../../..)
cmake_path(APPEND library ${CMAKE_INSTALL_LIBDIR} libtiletune.so.0)
file(CREATE_LINK ${library} ${CMAKE_CURRENT_BINARY_DIR}/libtiletune.so SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libtiletune.so DESTINATION ${python_folder}/tiletune)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tiletune)
install(EXPORT tiletune NAMESPACE tiletune:: FILE tiletuneConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tiletuneConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tiletuneConfigVersion.cmake DESTINATION ${package_folder})

install(FILES tiletune.service DESTINATION lib/systemd/system)
install(FILES completion.bash RENAME tiletune DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE RENAME copyright TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tiletune project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "autotuning service and perfconfig database for GPU kernels")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Finds the fastest correct tile config for a gemm or attention kernel,\nremembers it, and answers for unseen shapes.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
# These are loaded when needed: for training models, and for `list --cover`.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libxgboost0, coinor-libcbc3 | coinor-libcbc3.1")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
include(CPack)

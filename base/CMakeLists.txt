find_package(fmt REQUIRED)
tiletune_part(tiletune_base FOLDERS . USES fmt::fmt ${CMAKE_DL_LIBS})

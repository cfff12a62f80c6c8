# What `cmake --install` installs, and the .deb that `cpack` makes of it.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package ${CMAKE_CURRENT_LIST_DIR}/package)
set(config_directory ${CMAKE_INSTALL_LIBDIR}/cmake/fpd)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME fpd)

# The client also links into shared objects, such as ROS components and simulator plug-ins.
add_library(fpd::client ALIAS fpd_client)
foreach(part client services messages)
  set_target_properties(fpd_${part} PROPERTIES EXPORT_NAME ${part} POSITION_INDEPENDENT_CODE ON)
  target_compile_options(fpd_${part} PRIVATE -fno-semantic-interposition)
endforeach()

# Programs that include the client's headers also include Abseil's.
set(compat_directory ${CMAKE_INSTALL_INCLUDEDIR}/fpd/compat)
target_include_directories(fpd_client SYSTEM INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_LIST_DIR}/compat>
                           $<INSTALL_INTERFACE:${compat_directory}>)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

install(TARGETS fpd_client fpd_services fpd_messages EXPORT fpd
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/cpp/include/fpd ${PROJECT_BINARY_DIR}/generated/fpd
        TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(DIRECTORY proto/fpd TYPE INCLUDE FILES_MATCHING PATTERN *.proto)
install(DIRECTORY cmake/compat/ DESTINATION ${compat_directory})
install(EXPORT fpd NAMESPACE fpd:: FILE fpd-targets.cmake DESTINATION ${config_directory})
write_basic_package_version_file(fpd-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${package}/fpd-config.cmake ${PROJECT_BINARY_DIR}/fpd-config-version.cmake
        DESTINATION ${config_directory})

if(NOT FPD_SERVER)
  return()
endif()

# The programs come with a private copy of the compiler's C++ runtime. Linking it statically would
# load a second runtime beside the one that gRPC uses.
set(runtime ${PROJECT_BINARY_DIR}/libstdc++.so.6)
execute_process(COMMAND ${CMAKE_STRIP} -o ${runtime} ${FPD_CXX_RUNTIME} COMMAND_ERROR_IS_FATAL ANY)
install(FILES ${runtime} DESTINATION lib/fpd COMPONENT programs)
set(rpath "$ORIGIN/../lib/fpd")
set_target_properties(fpd fpd-server PROPERTIES INSTALL_RPATH ${rpath})
install(TARGETS fpd fpd-server DESTINATION bin COMPONENT programs)
# conda-forge's GCC adds its own directory to the RPATH, which INSTALL_RPATH does not replace.
foreach(program fpd fpd-server)
  install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/${program}\"
                NEW_RPATH [[${rpath}]])" COMPONENT programs)
endforeach()

install(DIRECTORY docs/ client/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}
        PATTERN __pycache__ EXCLUDE REGEX examples/CMakeLists.txt EXCLUDE)

# These have fixed paths in Debian, so only the .deb has them.
set(deb_only COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES ${package}/fpd.service DESTINATION lib/systemd/system ${deb_only})
install(FILES ${package}/fpd.default RENAME fpd DESTINATION /etc/default ${deb_only})
install(DIRECTORY client/python/fpd DESTINATION lib/python3/dist-packages ${deb_only}
        PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL programs fpd debian)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The fpd project" CACHE STRING "The maintainer of the .deb")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The server, the fpd command, and the client libraries for C++ and Python.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, passwd")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3-grpcio, python3-protobuf, python3-numpy")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libgrpc++-dev, protobuf-compiler-grpc")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${package}/conffiles ${package}/postinst ${package}/prerm ${package}/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)

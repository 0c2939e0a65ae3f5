# `cpack` makes blockpipe.deb and, where they were built, blockpipe-mono.deb and
# blockpipe-dotnet.deb. The Python host belongs to one interpreter, so it is packaged as a wheel.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Blockpipe authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL core)
foreach(host mono dotnet)
  if(TARGET blockpipe-${host})
    list(APPEND CPACK_COMPONENTS_ALL ${host})
  endif()
endforeach()

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_CORE_PACKAGE_NAME blockpipe)
set(CPACK_DEBIAN_CORE_PACKAGE_RECOMMENDS "libcurl4") # loaded only by `collect --push`
set(CPACK_DEBIAN_CORE_DESCRIPTION "The collector, the provider library and the Lua hosts.")
set(CPACK_DEBIAN_MONO_PACKAGE_DEPENDS "mono-runtime, libmono-system-core4.0-cil")
set(CPACK_DEBIAN_MONO_DESCRIPTION "Runs .NET assemblies on Mono's interpreter, with block counts.")
set(CPACK_DEBIAN_DOTNET_DESCRIPTION "Runs .NET programs under the JIT, with block counts.")
include(CPack)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(WARNINGS -Wall -Wextra -Wno-unused-parameter -Wno-psabi)

find_package(Threads REQUIRED)
find_package(Python COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  message(WARNING "Profiling needs Python's headers (python3-dev). Installing without it.")
  return()
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB CORE_SOURCES CONFIGURE_DEPENDS core/*.cpp analyses/*.cpp)
nanobind_add_module(core NOMINSIZE NB_SUPPRESS_WARNINGS bridge/bridge.cpp ${CORE_SOURCES})
# GCC would pack the results of unrolled scalar loops into vectors, which takes longer than storing them.
target_compile_options(core PRIVATE ${WARNINGS} -fno-tree-slp-vectorize)
target_link_libraries(core PRIVATE Threads::Threads)

# Static where possible, so that a program's LD_PRELOAD is not loaded into these as well.
include(CheckLinkerFlag)
check_linker_flag(C -static CAN_LINK_STATICALLY)
foreach(name launcher keeper)
  add_executable(mica-phase-${name} launcher/${name}.c)
  target_compile_options(mica-phase-${name} PRIVATE ${WARNINGS})
  if(CAN_LINK_STATICALLY)
    target_link_options(mica-phase-${name} PRIVATE -static)
  endif()
endforeach()
install(TARGETS core mica-phase-launcher mica-phase-keeper DESTINATION ${BUILT})

# QEMU provides the functions that its plugin calls. qemu/hidden_accesses.c says why it needs frame pointers.
file(GLOB PLUGIN_SOURCES CONFIGURE_DEPENDS qemu/*.c)
add_library(mica-phase-qemu MODULE ${PLUGIN_SOURCES})
set_target_properties(mica-phase-qemu PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)
target_compile_definitions(mica-phase-qemu PRIVATE _GNU_SOURCE)
target_compile_options(mica-phase-qemu PRIVATE ${WARNINGS} -O2)
set_source_files_properties(qemu/hidden_accesses.c PROPERTIES COMPILE_OPTIONS -fno-omit-frame-pointer)
target_link_libraries(mica-phase-qemu PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS mica-phase-qemu DESTINATION ${BUILT})

# Known-answer programs for `doctor --self-test`. They are not compiled with the user's flags, which could add code.
file(GLOB SELF_TEST_SOURCES CONFIGURE_DEPENDS selftest/*.S)
foreach(SOURCE ${SELF_TEST_SOURCES})
  get_filename_component(NAME ${SOURCE} NAME_WE)
  set(PROGRAM ${CMAKE_CURRENT_BINARY_DIR}/${NAME})
  add_custom_command(OUTPUT ${PROGRAM} DEPENDS ${SOURCE} selftest/program.h
    COMMAND ${CMAKE_C_COMPILER} -nostdlib -static -s ${SOURCE} -o ${PROGRAM})
  list(APPEND SELF_TEST_PROGRAMS ${PROGRAM})
endforeach()
add_custom_target(self-test ALL DEPENDS ${SELF_TEST_PROGRAMS})
install(PROGRAMS ${SELF_TEST_PROGRAMS} DESTINATION ${BUILT}/selftest)

# Set VALGRIND_ROOT to use a Valgrind outside the usual places.
option(WITH_VALGRIND "Build the Valgrind front end" ON)
set(HINTS ENV VALGRIND_ROOT ENV CONDA_PREFIX)
find_path(VALGRIND_HEADERS pub_tool_tooliface.h HINTS ${HINTS} PATH_SUFFIXES include/valgrind valgrind)
set(SUFFIXES lib/valgrind lib64/valgrind valgrind)
find_library(VALGRIND_CORE libcoregrind-amd64-linux.a HINTS ${HINTS} PATH_SUFFIXES ${SUFFIXES})
if(NOT WITH_VALGRIND OR NOT VALGRIND_HEADERS OR NOT VALGRIND_CORE)
  message(WARNING "Valgrind's headers and libraries were not found. Installing without its front end.")
  return()
endif()
get_filename_component(VALGRIND_LIBRARIES ${VALGRIND_CORE} DIRECTORY)
file(GLOB VALGRIND_GCC_SUPPORT ${VALGRIND_LIBRARIES}/libgcc-sup-amd64-linux.a)

file(GLOB TOOL_SOURCES CONFIGURE_DEPENDS valgrind/*.c)
add_executable(mica-phase-valgrind ${TOOL_SOURCES})
target_include_directories(mica-phase-valgrind SYSTEM PRIVATE ${VALGRIND_HEADERS})
target_compile_definitions(mica-phase-valgrind PRIVATE
  VGA_amd64=1 VGO_linux=1 VGP_amd64_linux=1 VGPV_amd64_linux_vanilla=1)
target_compile_options(mica-phase-valgrind PRIVATE
  ${WARNINGS} -O2 -fno-strict-aliasing -fno-builtin -fno-stack-protector -fno-pie -U_FORTIFY_SOURCE)
# 0x58000000 is the load address that Valgrind's core is built for on this platform.
target_link_options(mica-phase-valgrind PRIVATE
  -static -no-pie -nodefaultlibs -nostartfiles "SHELL:-u _start" -s
  LINKER:--build-id=none LINKER:-Ttext-segment=0x58000000)
# The functions of Valgrind's core for which the front end has a __wrap_ function.
foreach(NAME
    vgModuleLocal_am_barf_toolow vgModuleLocal_get_linux_syscall_entry
    vgPlain_add_to_transtab vgPlain_disp_run_translations vgPlain_translate
    vgPlain_am_extend_into_adjacent_reservation_client vgPlain_am_get_advisory vgPlain_am_get_advisory_client_simple
    vgPlain_di_notify_mmap vgPlain_env_remove_valgrind_env_stuff vgPlain_gdbserver_report_signal vgPlain_kill_self
    vgPlain_load_ELF vgPlain_mkstemp vgPlain_should_we_trace_this_child vgPlain_unlink)
  target_link_options(mica-phase-valgrind PRIVATE LINKER:--wrap=${NAME})
endforeach()
target_link_libraries(mica-phase-valgrind PRIVATE
  ${VALGRIND_CORE} ${VALGRIND_LIBRARIES}/libvex-amd64-linux.a gcc ${VALGRIND_GCC_SUPPORT})
install(TARGETS mica-phase-valgrind DESTINATION ${BUILT})

# Each .pyx is translated once, and its C is compiled once for each instruction set.
cmake_minimum_required(VERSION 3.26)
project(hmmc LANGUAGES C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule NumPy)
find_package(Cython MODULE REQUIRED)
include(UseCython)

if(CMAKE_C_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "hmmc uses GNU vector extensions: build it with GCC or Clang")
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set(HMMC_ISAS baseline avx2 avx512 CACHE STRING "Instruction sets to compile for")
else()
  set(HMMC_ISAS baseline CACHE STRING "Instruction sets to compile for")
endif()
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
set(flags_plain8 -DLANES=8 -Wno-psabi)  # as wide as avx512 on any processor, for .ci/sanitize

option(HMMC_SANITIZE "Compile with AddressSanitizer and UBSan" OFF)
if(HMMC_SANITIZE)
  set(checks -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # AddressSanitizer reports any use of such pointers, and checking each one as well is slow.
  list(APPEND checks -fno-sanitize=null,object-size,pointer-overflow)
  add_compile_options(${checks} -O1 -g1 -fno-omit-frame-pointer -DHMMC_SANITIZE)
  add_link_options(${checks})
else()  # kernels rely on inlining to unroll for literal sizes
  add_compile_definitions("CYTHON_INLINE=__inline__ __attribute__((always_inline))")
endif()

function(translate pyx result)
  cython_transpile(${pyx} LANGUAGE C OUTPUT_VARIABLE c_file CYTHON_ARGS -3 -I ${PROJECT_SOURCE_DIR}
    -X boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False,auto_pickle=False)
  set(${result} ${c_file} PARENT_SCOPE)
endfunction()

function(add_module name c_file folder)
  set(target ${name}_${folder})
  python_add_library(${target} MODULE ${c_file} USE_SABI 3.11 WITH_SOABI)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder} C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE src_c ${Python_NumPy_INCLUDE_DIRS})
  target_compile_definitions(${target} PRIVATE NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION)
  target_compile_options(${target} PRIVATE -ffp-contract=fast -fno-math-errno ${flags_${folder}})
  # Rows are a few vectors long: a call to memcpy would cost more than the loop that it replaced.
  target_compile_options(${target} PRIVATE $<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
  install(TARGETS ${target} DESTINATION hmmc/_core/${folder})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS hmmc/_core/*.pyx)
foreach(pyx ${sources})
  get_filename_component(name ${pyx} NAME_WE)
  translate(${pyx} c_file)
  if(name STREQUAL "cpu")  # it chooses among the others, so it must run anywhere
    add_module(${name} ${c_file} portable)
  else()
    foreach(isa ${HMMC_ISAS})
      add_module(${name} ${c_file} ${isa})
    endforeach()
  endif()
endforeach()

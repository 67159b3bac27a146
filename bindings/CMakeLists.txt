# One module for each set of kernels and each importer, so that a page downloads only what its model needs. All are
# linked for a shared memory, so that a second instance on that memory leaves its data alone; scripts/bundle.mjs derives
# the unshared twins, which differ in one flag.
file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
add_library(bindings OBJECT ${binding_sources})
target_compile_options(bindings PRIVATE ${size_level})

if("$ENV{WASMFIT_QUICK}")
  set(link_level -O1 -g2)
  if("$ENV{WASMFIT_MODULE}" MATCHES "relaxed")
    set(builds relaxed)
  else()
    set(builds simd)
  endif()
else()
  # wasm-opt would merge each kernel into its one caller, where it spills registers.
  set(keep_kernels --one-caller-inline-max-function-size=20)
  # LLVM would do the same to all other code. Many small functions that look alike gzip better than a few huge ones.
  set(link_level -Oz -flto -sBINARYEN_EXTRA_PASSES=${keep_kernels} LINKER:-mllvm,-inline-threshold=-15000)
  # Low memory is the far end of the stack.
  set(final_passes -Oz --converge ${keep_kernels} --always-inline-max-function-size=5 --low-memory-unused
      --enable-simd --enable-relaxed-simd --enable-threads --enable-bulk-memory --enable-exception-handling
      --enable-nontrapping-float-to-int)
  execute_process(COMMAND ${EMSCRIPTEN_ROOT_PATH}/em-config BINARYEN_ROOT OUTPUT_VARIABLE binaryen
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(builds simd relaxed)
endif()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/builds.txt "${builds}")

# scripts/bundle.mjs runs this one. It calls none of the functions that it lists, so it needs little of the library.
add_executable(declarations declarations/main.cpp ${PROJECT_SOURCE_DIR}/src/base/text.cpp)
set_target_properties(declarations PROPERTIES SUFFIX .cjs)
target_compile_options(declarations PRIVATE ${size_level})
# With the modules' options, so that Emscripten builds its system libraries only once.
target_link_options(declarations PRIVATE ${link_level} -fwasm-exceptions -sSHARED_MEMORY -sENVIRONMENT=node,worker)

function(add_module name build left_out)
  # The stand-in comes before the library, from which the linker then takes nothing of that importer.
  add_executable(${name} without/${left_out}.cpp)
  set_target_properties(${name} PROPERTIES SUFFIX .mjs)
  target_compile_options(${name} PRIVATE ${size_level})
  target_link_libraries(${name} PRIVATE bindings core kernels_${build} embind)
  target_link_options(${name} PRIVATE
    ${link_level} -fwasm-exceptions --no-entry
    -sENVIRONMENT=web,worker -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0 -sEMBIND_AOT
    -sINCOMING_MODULE_JS_API=instantiateWasm,wasmMemory
    -sSHARED_MEMORY -sIMPORTED_MEMORY -sALLOW_MEMORY_GROWTH -sINITIAL_MEMORY=4MB -sMAXIMUM_MEMORY=4GB
    -sSTACK_SIZE=2MB LINKER:--stack-first # So that overflowing it traps instead of overwriting data.
  )
  if(final_passes)
    set(order_functions ${PROJECT_SOURCE_DIR}/scripts/order-functions.mjs)
    set_target_properties(${name} PROPERTIES LINK_DEPENDS ${order_functions})
    add_custom_command(TARGET ${name} POST_BUILD VERBATIM
                       COMMAND node ${order_functions} ${CMAKE_CURRENT_BINARY_DIR}/${name}.wasm
                               ${binaryen}/bin/wasm-opt ${final_passes})
  endif()
endfunction()

foreach(build ${builds})
  add_module(${build} ${build} onnx)
  add_module(onnx-${build} ${build} tflite)
endforeach()

# nnapi_py_add_cffi_module(<name> SCRIPT <file.py> [ARGUMENTS <text>...] [DEPENDS <file>...]
#                          [SOURCES <file.c>...])
#
# Makes the target <name>, installed as the module nnapi_py_native.<name>. The command
# `python SCRIPT OUT.c ARGUMENTS` must write the module's source, and is run again when the script or
# a DEPENDS file changes.
function(nnapi_py_add_cffi_module name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "SCRIPT" "ARGUMENTS;DEPENDS;SOURCES")
    get_filename_component(script ${arg_SCRIPT} ABSOLUTE)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}_module.c)
    add_custom_command(
        OUTPUT ${source}
        COMMAND Python::Interpreter -B ${script} ${source} ${arg_ARGUMENTS}
        COMMAND ${CMAKE_COMMAND} -E touch ${source}
        DEPENDS ${script} ${arg_DEPENDS}
        VERBATIM)
    # cffi's code is not ours to tidy.
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -Wno-extra)
    Python_add_library(${name} MODULE WITH_SOABI ${source} ${arg_SOURCES})
    target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    install(TARGETS ${name} DESTINATION nnapi_py_native)
endfunction()

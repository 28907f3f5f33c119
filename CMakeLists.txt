cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(RobustRadiomics)

set(EXTENSION_HOMEPAGE "" CACHE STRING "The address of the extension's home page")
set(EXTENSION_ICONURL "" CACHE STRING "The address of its icon, a PNG file")
set(EXTENSION_SCREENSHOTURLS "" CACHE STRING "The addresses of its screenshots, with spaces between them")
set(EXTENSION_CONTRIBUTORS "RobustRadiomics contributors")
set(EXTENSION_DESCRIPTION "Radiomics from scans to an honestly validated model, with features tested against re-contouring, rotation and a change of scanner.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(src)
add_subdirectory(RadiomicsRobustness)
add_subdirectory(RadiomicsHarmonize)
add_subdirectory(RadiomicsModel)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

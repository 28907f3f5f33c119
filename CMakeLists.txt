cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(RobustRadiomics)

# The example.org addresses stand in until the repository is published; see docs/slicer-development.md.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerRobustRadiomics")
set(EXTENSION_CONTRIBUTORS "RobustRadiomics contributors")
set(EXTENSION_DESCRIPTION "Radiomics from scans to an honestly validated model, with features tested against re-contouring, rotation and a change of scanner.")
set(EXTENSION_ICONURL "https://example.org/SlicerRobustRadiomics/RadiomicsRobustness/Resources/Icons/RadiomicsRobustness.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerRobustRadiomics/docs/images/slicer-panels.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(src)
add_subdirectory(RadiomicsRobustness)
add_subdirectory(RadiomicsHarmonize)
add_subdirectory(RadiomicsModel)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

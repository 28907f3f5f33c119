# Slicer's macro silently leaves out a file that is not listed, so both packages are taken whole.
file(GLOB_RECURSE RESOURCES CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} robustrad/* RobustRadiomicsLib/*)
list(FILTER RESOURCES EXCLUDE REGEX "/(__pycache__|\\.)")
set(SCRIPTS ${RESOURCES})
list(FILTER SCRIPTS INCLUDE REGEX "\\.py$")
list(FILTER RESOURCES EXCLUDE REGEX "\\.py$")

slicerMacroBuildScriptedModule(
  NAME RobustRadiomicsLib
  SCRIPTS ${SCRIPTS}
  RESOURCES ${RESOURCES}
  )

# The installer reads its pins from the first two, and Help links to the manual. The macro cannot ship a file from a
# parent folder, but it installs all that lies in this one.
file(GLOB_RECURSE MANUAL CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*)
list(FILTER MANUAL INCLUDE REGEX "\\.(md|png)$")
foreach(name pyproject.toml constraints.txt LICENSE ${MANUAL})
  configure_file(
    ${PROJECT_SOURCE_DIR}/${name}
    ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/RobustRadiomicsLib/${name}
    COPYONLY
    )
endforeach()

slicerMacroBuildScriptedModule(
  NAME RadiomicsHarmonize
  SCRIPTS RadiomicsHarmonize.py
  RESOURCES Resources/Icons/RadiomicsHarmonize.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT RadiomicsHarmonize.py)
endif()

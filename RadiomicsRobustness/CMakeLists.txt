slicerMacroBuildScriptedModule(
  NAME RadiomicsRobustness
  SCRIPTS RadiomicsRobustness.py
  RESOURCES Resources/Icons/RadiomicsRobustness.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT RadiomicsRobustness.py)
endif()

slicerMacroBuildScriptedModule(
  NAME RadiomicsModel
  SCRIPTS RadiomicsModel.py
  RESOURCES Resources/Icons/RadiomicsModel.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT RadiomicsModel.py)
endif()

"""Small cohorts and the command line, for tests of whole commands."""

from robustrad.cli.app import main

# Few features keep a test quick; one texture family still tells the synthetic classes apart.
FEW_FEATURES = {"featureClass": {"shape": ["MeshVolume", "VoxelVolume"], "firstorder": [], "glcm": []}}


def command(*arguments):
    """The exit code of ``robustrad`` with these arguments, run in this process."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as exit:
        return exit.code

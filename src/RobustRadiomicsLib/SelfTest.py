"""What the three self-tests share. They generate their data, and install the packages if those are missing."""

import tempfile
from pathlib import Path

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from robustrad.volume import Volume
from RobustRadiomicsLib.Nodes import Node, addSegmentation, addVolume
from RobustRadiomicsLib.SceneSettings import SceneSettings


class SelfTestCase(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)
        self.folder = tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath)
        SceneSettings().setInScene("folder", str(Path(self.folder.name)))

    def tearDown(self) -> None:
        SceneSettings().setInScene("folder", None)
        self.folder.cleanup()


def addLesion(name: str, brightness: float, seed: int = 0) -> tuple[Node, Node]:
    """A noisy scan of 1 x 1 x 2 mm voxels, and a segment of 12 x 10 x 6 of them whose mean is ``brightness``."""
    array = np.random.default_rng(seed).normal(0, 40, (16, 32, 32))
    mask = np.zeros(array.shape, bool)
    mask[5:11, 11:21, 10:22] = True
    array[mask] += brightness - array[mask].mean()
    scan = Volume(array, (1.0, 1.0, 2.0), (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0))
    volume = addVolume(scan, name)
    return volume, addSegmentation({"lesion": scan.with_array(mask)}, f"{name} segmentation", volume)

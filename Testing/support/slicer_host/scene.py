"""Loads and saves as Slicer's Add Data and Save would."""

import slicer


def load_volume(path, label_map=False):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), path.name.partition(".")[0], int(label_map))


def load_segmentation(path):
    return slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))


def load_table(path):
    return slicer.modules.tables.logic().AddTable(str(path))


def save_and_reopen(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(path), True)


def save_apart_and_reopen(folder):
    """A .mrml file beside its data. As in qSlicerSaveDataDialog.cxx, the scene alone writes any hidden node."""
    folder.mkdir()
    scene = slicer.mrmlScene
    for node in slicer.util.getNodesByClass("vtkMRMLStorableNode"):
        if not node.GetHideFromEditors() and (storage := node.GetStorageNode()):
            storage.SetFileName(str(folder / f"{node.GetID()}.{storage.GetDefaultWriteFileExtension()}"))
            assert storage.WriteData(node)
    scene.SetRootDirectory(str(folder))
    scene.SetURL(str(folder / "scene.mrml"))
    assert scene.Commit()
    scene.Clear(0)
    scene.SetURL(str(folder / "scene.mrml"))
    scene.Connect()


def background():
    return slicer.mrmlScene.GetNodeByID(slicer.util.getNode("vtkMRMLSliceCompositeNodeRed").GetBackgroundVolumeID())

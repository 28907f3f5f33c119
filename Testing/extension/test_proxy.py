"""The host must refuse what Slicer would, or the other tests prove nothing."""

import ctk
import pytest
import qt
import slicer

from support.slicer_host import proxy

WRONG_IN_SLICER = {
    "a property called as a getter": lambda: qt.QLabel("a").text(),
    "a count called as a getter": lambda: qt.QComboBox().count(),
    "a misspelt property": lambda: setattr(qt.QLabel(), "txet", "a"),
    "a read-only property": lambda: setattr(qt.QComboBox(), "count", 1),
    "a keyword argument": lambda: qt.QPushButton(text="a"),
    "an unknown signature": lambda: qt.QPushButton().connect("clicked(int)", print),
    "an enum's value": lambda: qt.Qt.Checked.value,
    "a setter that is no slot": lambda: ctk.ctkCollapsibleButton().setCollapsed(True),
    "a selector's setter that is no slot": lambda: slicer.qMRMLNodeComboBox().setNodeTypes([]),
    "a function of util at the top": lambda: slicer.getNode,
}


@pytest.mark.parametrize("spelling", WRONG_IN_SLICER)
def test_the_host_refuses(spelling):
    with pytest.raises((AttributeError, TypeError, ValueError)):
        WRONG_IN_SLICER[spelling]()


def test_a_slot_gets_as_many_arguments_as_it_declares_and_its_errors_are_kept():
    check, seen = qt.QCheckBox(), []
    check.connect("toggled(bool)", lambda name="default": seen.append(name))
    check.connect("toggled(bool)", lambda: 1 / 0)
    check.checked = True
    assert seen == [True]
    assert isinstance(proxy.slot_errors.pop(), ZeroDivisionError)

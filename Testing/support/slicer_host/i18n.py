"""``slicer.i18n`` without a language pack. It notes what was offered for translation."""

offered = set()


def translate(context, text):
    offered.add(text)
    return text


def tr(text):
    return translate("", text)

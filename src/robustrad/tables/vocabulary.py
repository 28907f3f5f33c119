"""What a column's name suggests, in a table that another tool made. It never decides alone: a doubt stops the work."""

import re
from functools import cache

from robustrad.io.tables.roles import role_of

_TEXTURES = """glcm glrlm glszm gldm gldzm glzlm ngtdm ngldm lbp haralick gabor laws wavelet firstorder
    cm rlm szm dzm ngt ngl ih ivh"""
_FAMILIES = "shape morph morphology morphologic morphological volumetric intensity histogram texture stat"
_MEASURES = """mean median med mode max maximum min minimum sd std var variance rms range sum percentile deviation
    energy entropy kurtosis skewness uniformity contrast correlation homogeneity emphasis coarseness busyness suv suvmax
    suvmean mtv tlg volume vol area surface diameter axis perimeter sphericity compactness elongation flatness roundness
    """
_CLINICAL = """age sex gender race ethnicity weight height bmi smoking smoker packs alcohol ecog kps karnofsky
    day days week weeks month months year years time date duration followup follow fu survival surv os pfs dfs rfs ttp
    event events censor censored dead death died alive deadstatus status outcome target class label response responder
    recurrence relapse progression metastasis metastases stage tnm grade gleason score rating birads pirads rads
    histology subtype diagnosis malignancy mut mutation hpv egfr kras idh mgmt her psa cea treatment therapy
    chemotherapy radiotherapy surgery dose kvp kernel thickness manufacturer vendor scanner center centre hospital
    institution protocol sequence cohort dataset fold split group visit"""
_PERSONS = "patient pat pt subject subj participant person individual mrn pid nhs ssn name surname record chart"
_NUMBERS = "id uid no nr num number code key index accession"
_OF_A_PERSON = "hospital medical study first last family full anon anonymous anonymised anonymized info dicom"
TEXTURES, FAMILIES, MEASURES, CLINICAL, PERSONS, NUMBERS, OF_A_PERSON = (
    frozenset(text.split()) for text in (_TEXTURES, _FAMILIES, _MEASURES, _CLINICAL, _PERSONS, _NUMBERS, _OF_A_PERSON)
)
_COMPOUNDS = {f"{person}{rest}": (person, rest) for person in PERSONS for rest in (*NUMBERS, "name", "sname")}


@cache
def words(name: str) -> frozenset[str]:
    """The words of a name such as ``T1_GLCMcontrast`` or ``PatientName``, in lower case."""
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name) + re.findall(r"[^\W\d_]+|[A-Z]{3,}", name)
    found = {part.casefold() for part in (*parts, *re.findall(r"[A-Z]{3,}", name))}
    return frozenset(found.union(*(_COMPOUNDS.get(word, ()) for word in found)))


def is_clinical(name: str) -> bool:
    """Whether the name is that of clinical data, a scanner's setting or an identifier."""
    return not words(name) & TEXTURES and bool(words(name) & CLINICAL or names_a_person(name) or "id" in words(name))


def names_a_family(name: str) -> bool:
    return bool(words(name) & (TEXTURES | FAMILIES)) and not is_clinical(name)


def names_a_measure(name: str) -> bool:
    return bool(words(name) & (TEXTURES | FAMILIES | MEASURES)) and not is_clinical(name)


def identifies(name: str) -> bool:
    """Whether a column of this name tells who a patient is."""
    return role_of(name) in ("patient", "case", "id", "image", "mask") or names_a_person(name)


def names_a_person(name: str) -> bool:
    """Whether the name is like ``MRN``, ``PatientName`` or ``hospital_no``, and not like ``patient_sex``."""
    plain = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    parts = {part for word in map(str.casefold, plain) for part in _COMPOUNDS.get(word, (word,))} - {"s", "sname"}
    about_a_person = parts & PERSONS or ("hospital" in parts and parts & {"no", "nr", "number"})
    return bool(about_a_person) and parts <= PERSONS | NUMBERS | OF_A_PERSON

"""The features that the IBSI has standardised, with their permanent codes.

A line has the feature's name, its code, and the name of the value that computes it, where that differs. The value
may be one that PyRadiomics has under another name.
"""

from typing import Literal, NamedTuple

AggregationName = Literal[
    "3D-averaged", "3D-merged", "2D-averaged", "2D-slice-merged", "2.5D-direction-merged", "2.5D-merged"
]


class Aggregation(NamedTuple):
    """How a texture family's matrices become one value."""

    in_slices: bool  # Neighbours lie within a slice.
    by_slice: bool  # Each slice gets features, which are then averaged.
    merged: bool  # The directions' matrices are added up.

    @property
    def undirected(self) -> "Aggregation":
        """The same for a family that has no directions."""
        return self._replace(merged=False)


AGGREGATIONS: dict[AggregationName, Aggregation] = {
    "3D-averaged": Aggregation(False, False, False),
    "3D-merged": Aggregation(False, False, True),
    "2D-averaged": Aggregation(True, True, False),
    "2D-slice-merged": Aggregation(True, True, True),
    "2.5D-direction-merged": Aggregation(True, False, False),
    "2.5D-merged": Aggregation(True, False, True),
}


def aggregation_word(name: AggregationName, directed: bool) -> str:
    """What stands for an aggregation in a column's name, such as ``25DMerged``. The usual one goes unnamed."""
    extent, *words = name.split("-")
    word = extent.replace(".", "") + "".join(map(str.title, words if directed else ()))
    return "" if word in ("3D", "3DAveraged") else word


class Definition(NamedTuple):
    code: str
    value: str


def _definitions(lines: str) -> dict[str, Definition]:
    rows = [line.split() for line in lines.replace(";", "\n").splitlines() if line.strip()]
    return {name: Definition(code, value[0] if value else name) for name, code, *value in rows}


_TABLES = {
    "shape": """
        MeshVolume RNU0; VoxelVolume YEKZ; SurfaceArea C0JK; SurfaceToVolumeRatio 2PR5 SurfaceVolumeRatio
        Compactness1 SKGS; Compactness2 BQWJ; SphericalDisproportion KRCK; Sphericity QCFX; Asphericity 25C7
        Maximum3DDiameter L0JK; MajorAxisLength TDIC SampleMajorAxis; MinorAxisLength P9VJ SampleMinorAxis
        LeastAxisLength 7J51 SampleLeastAxis; Elongation Q3CK; Flatness N17B
        BoundingBoxVolumeDensity PBX1; BoundingBoxAreaDensity R59B; EllipsoidVolumeDensity 6BDE
        EllipsoidAreaDensity RDD2; ConvexHullVolumeDensity R3ER; ConvexHullAreaDensity 7T7F
    """,
    "spatial": "CentreOfMassShift KLMA; IntegratedIntensity 99N0; MoransI N365; GearysC NPT7",
    "local": "LocalPeak VJGA; GlobalPeak 0F91",
    "firstorder": """
        Mean Q4LE; Variance ECT3; Skewness KE2A; ExcessKurtosis IPH6; Median Y12H; Minimum 1GSF; 10Percentile QG58
        90Percentile 8DWT; Maximum 84IY; InterquartileRange SALO; Range 2OJQ; MeanAbsoluteDeviation 4FUA
        RobustMeanAbsoluteDeviation 1128; MedianAbsoluteDeviation N72L; CoefficientOfVariation 7TET
        QuartileCoefficientOfDispersion 9S40; Energy N8CA; RootMeanSquare 5ZWQ RootMeanSquared
    """,
    # The online manual gives 1PR8 to two features.
    "histogram": """
        Mean X6K6; Variance CH89; Skewness 88K1; ExcessKurtosis C3I7; Median WIFQ; Minimum 1PR8; 10Percentile 1PR8
        90Percentile GPMT; Maximum 3NCY; Mode AMMC; InterquartileRange WR0O; Range 5Z3W; MeanAbsoluteDeviation D2ZX
        RobustMeanAbsoluteDeviation WRZB; MedianAbsoluteDeviation 4RNL; CoefficientOfVariation CWYJ
        QuartileCoefficientOfDispersion SLWD; Entropy TLU2; Uniformity BJ5W; MaximumGradient 12CE
        MaximumGradientLevel 8E6O; MinimumGradient VQB3; MinimumGradientLevel RHQZ
    """,
    "ivh": "V10 BC2M; V90 BC2M; I10 GBPN; I90 GBPN; V10MinusV90 DDTU; I10MinusI90 CNV2",
    "glcm": """
        JointMaximum GYBY MaximumProbability; JointAverage 60VM; JointVariance UR99 SumSquares; JointEntropy TU9B
        DifferenceAverage TF7R; DifferenceVariance D3YU; DifferenceEntropy NTRS; SumAverage ZGXS
        SumVariance OEEB ClusterTendency; SumEntropy P6QZ; AngularSecondMoment 8ZQL JointEnergy; Contrast ACUI
        Dissimilarity 8S9J DifferenceAverage; InverseDifference IB1Z Id; NormalisedInverseDifference NDRX Idn
        InverseDifferenceMoment WF0Z Idm; NormalisedInverseDifferenceMoment 1QCO Idmn; InverseVariance E8JP
        Correlation NI2N; Autocorrelation QWB0; ClusterTendency DG8W; ClusterShade 7NFM; ClusterProminence AE86
        InformationCorrelation1 R8DG Imc1; InformationCorrelation2 JN9H Imc2
    """,
    "ngtdm": "Coarseness QCDE; Contrast 65HE; Busyness NQ30; Complexity HDEZ; Strength 1X9X",
    # These four list their features in the order of the size matrices' values.
    "glrlm": """
        ShortRunsEmphasis 22OV; LongRunsEmphasis W4KF; LowGreyLevelRunEmphasis V3SW; HighGreyLevelRunEmphasis G3QZ
        ShortRunLowGreyLevelEmphasis HTZT; ShortRunHighGreyLevelEmphasis GD3A; LongRunLowGreyLevelEmphasis IVPO
        LongRunHighGreyLevelEmphasis 3KUM; GreyLevelNonUniformity R5YN; NormalisedGreyLevelNonUniformity OVBL
        RunLengthNonUniformity W92Y; NormalisedRunLengthNonUniformity IC23; GreyLevelVariance 8CE5
        RunLengthVariance SXLW; RunPercentage 9ZK5; RunEntropy HJ9O
    """,
    "glszm": """
        SmallZoneEmphasis 5QRC; LargeZoneEmphasis 48P8; LowGreyLevelZoneEmphasis XMSY; HighGreyLevelZoneEmphasis 5GN9
        SmallZoneLowGreyLevelEmphasis 5RAI; SmallZoneHighGreyLevelEmphasis HW1V; LargeZoneLowGreyLevelEmphasis YH51
        LargeZoneHighGreyLevelEmphasis J17V; GreyLevelNonUniformity JNSA; NormalisedGreyLevelNonUniformity Y1RO
        ZoneSizeNonUniformity 4JP3; NormalisedZoneSizeNonUniformity VB3A; GreyLevelVariance BYLV
        ZoneSizeVariance 3NSA; ZonePercentage P30P; ZoneSizeEntropy GU8N
    """,
    "gldzm": """
        SmallDistanceEmphasis 0GBI; LargeDistanceEmphasis MB4I; LowGreyLevelZoneEmphasis S1RA
        HighGreyLevelZoneEmphasis K26C; SmallDistanceLowGreyLevelEmphasis RUVG
        SmallDistanceHighGreyLevelEmphasis DKNJ; LargeDistanceLowGreyLevelEmphasis A7WM
        LargeDistanceHighGreyLevelEmphasis KLTH; GreyLevelNonUniformity VFT7; NormalisedGreyLevelNonUniformity 7HP3
        ZoneDistanceNonUniformity V294; NormalisedZoneDistanceNonUniformity IATH; GreyLevelVariance QK93
        ZoneDistanceVariance 7WT1; ZonePercentage VIWW; ZoneDistanceEntropy GBDU
    """,
    "ngldm": """
        LowDependenceEmphasis SODN; HighDependenceEmphasis IMOQ; LowGreyLevelCountEmphasis TL9H
        HighGreyLevelCountEmphasis OAE7; LowDependenceLowGreyLevelEmphasis EQ3F
        LowDependenceHighGreyLevelEmphasis JA6D; HighDependenceLowGreyLevelEmphasis NBZI
        HighDependenceHighGreyLevelEmphasis 9QMG; GreyLevelNonUniformity FP8K; NormalisedGreyLevelNonUniformity 5SPA
        DependenceCountNonUniformity Z87G; NormalisedDependenceCountNonUniformity OKJI; GreyLevelVariance 1PFV
        DependenceCountVariance DNX2; DependenceCountPercentage 6XV8; DependenceCountEntropy FCBV
        DependenceCountEnergy CAS9
    """,
}
DEFINITIONS = {family: _definitions(lines) for family, lines in _TABLES.items()}

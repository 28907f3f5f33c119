"""The IBSI digital phantom, against the consensus values within their tolerances."""

import csv

import pytest

import robustrad

CODES = {
    "shape": """MeshVolume RNU0 VoxelVolume YEKZ SurfaceArea C0JK SurfaceVolumeRatio 2PR5 Sphericity QCFX
        Maximum3DDiameter L0JK MajorAxisLength TDIC MinorAxisLength P9VJ LeastAxisLength 7J51 Elongation Q3CK
        Flatness N17B Compactness1 SKGS Compactness2 BQWJ SphericalDisproportion KRCK""",
    "firstorder": """Mean Q4LE Variance ECT3 Skewness KE2A Kurtosis IPH6 Median Y12H Minimum 1GSF 10Percentile QG58
        90Percentile 8DWT Maximum 84IY InterquartileRange SALO Range 2OJQ MeanAbsoluteDeviation 4FUA
        RobustMeanAbsoluteDeviation 1128 Energy N8CA RootMeanSquared 5ZWQ Entropy TLU2 Uniformity BJ5W""",
    "glcm": """MaximumProbability GYBY JointAverage 60VM SumSquares UR99 JointEntropy TU9B DifferenceAverage TF7R
        DifferenceVariance D3YU DifferenceEntropy NTRS SumAverage ZGXS SumEntropy P6QZ JointEnergy 8ZQL Contrast ACUI
        Id IB1Z Idn NDRX Idm WF0Z Idmn 1QCO InverseVariance E8JP Correlation NI2N Autocorrelation QWB0
        ClusterTendency DG8W ClusterShade 7NFM ClusterProminence AE86 Imc1 R8DG Imc2 JN9H""",
    "glrlm": """ShortRunEmphasis 22OV LongRunEmphasis W4KF LowGrayLevelRunEmphasis V3SW HighGrayLevelRunEmphasis G3QZ
        ShortRunLowGrayLevelEmphasis HTZT ShortRunHighGrayLevelEmphasis GD3A LongRunLowGrayLevelEmphasis IVPO
        LongRunHighGrayLevelEmphasis 3KUM GrayLevelNonUniformity R5YN GrayLevelNonUniformityNormalized OVBL
        RunLengthNonUniformity W92Y RunLengthNonUniformityNormalized IC23 RunPercentage 9ZK5 GrayLevelVariance 8CE5
        RunVariance SXLW RunEntropy HJ9O""",
    # The table has no code for small zone emphasis.
    "glszm": """SmallAreaEmphasis - LargeAreaEmphasis 48P8 LowGrayLevelZoneEmphasis XMSY HighGrayLevelZoneEmphasis 5GN9
        SmallAreaLowGrayLevelEmphasis 5RAI SmallAreaHighGrayLevelEmphasis HW1V LargeAreaLowGrayLevelEmphasis YH51
        LargeAreaHighGrayLevelEmphasis J17V GrayLevelNonUniformity JNSA GrayLevelNonUniformityNormalized Y1RO
        SizeZoneNonUniformity 4JP3 SizeZoneNonUniformityNormalized VB3A ZonePercentage P30P GrayLevelVariance BYLV
        ZoneVariance 3NSA ZoneEntropy GU8N""",
    "ngtdm": "Coarseness QCDE Contrast 65HE Busyness NQ30 Complexity HDEZ Strength 1X9X",
    "gldm": """SmallDependenceEmphasis SODN LargeDependenceEmphasis IMOQ LowGrayLevelEmphasis TL9H
        HighGrayLevelEmphasis OAE7 SmallDependenceLowGrayLevelEmphasis EQ3F SmallDependenceHighGrayLevelEmphasis JA6D
        LargeDependenceLowGrayLevelEmphasis NBZI LargeDependenceHighGrayLevelEmphasis 9QMG GrayLevelNonUniformity FP8K
        DependenceNonUniformity Z87G DependenceNonUniformityNormalized OKJI GrayLevelVariance 1PFV
        DependenceVariance DNX2 DependenceEntropy FCBV""",
}


@pytest.mark.parametrize(
    ("setting", "aggregations"),
    [
        ({}, ("", "3D", "3D, averaged")),
        ({"weightingNorm": "no_weighting"}, ("", "3D", "3D, merged")),
        ({"force2D": True}, ("", "2.5D", "2.5D, direction-merged")),
        ({"force2D": True, "weightingNorm": "no_weighting"}, ("", "2.5D", "2.5D, merged")),
    ],
)
def test_the_digital_phantom_gives_the_reference_values(data, setting, aggregations):
    with (data / "ibsi/reference_values.csv").open(encoding="utf-8") as file:
        rows = [
            row for row in csv.DictReader(file) if row["config"] == "digital" and row["aggregation"] in aggregations
        ]
    reference = {row["ibsi_code"] or "-": row for row in rows}
    params = {
        "setting": setting | {"binWidth": 1},
        "featureClass": {name: text.split()[::2] for name, text in CODES.items()},
    }
    folder = data / "ibsi/digital_phantom/nifti"

    found = robustrad.extract(folder / "image/phantom.nii.gz", folder / "mask/mask.nii.gz", params)

    # PyRadiomics's two departures: no excess kurtosis, and a covariance of the 74 voxels divided by 74, not 73.
    found["original_firstorder_Kurtosis"] -= 3
    for axis in ("Major", "Minor", "Least"):
        found[f"original_shape_{axis}AxisLength"] *= (74 / 73) ** 0.5
    codes = [code for text in CODES.values() for code in text.split()[1::2]]
    for (column, value), code in zip(found.items(), codes, strict=True):
        expected, tolerance = float(reference[code]["value"]), float(reference[code]["tolerance"] or 0)
        # The values are published to three figures.
        assert abs(value - expected) <= tolerance or float(f"{value:.3g}") == expected, column

//! The options of FIFOs, targets and library operations. They steer Graphcore's planners and
//! drivers, so here they are checked and have no effect.

use tremula::graph::options::Values::{self, Boolean, Integer, OneOf, Real, Text};
use tremula::graph::{error, options};
use tremula::{OptionFlags, Result};

const PRECISION: Values = OneOf(&["half", "float"]);

const KNOWN: &[(&str, &[(Values, &str)])] = &[
    ("a FIFO", &[(Integer, "bufferingDepth splitLimit"), (Text, "addressSpace")]),
    (
        "a target",
        &[
            (Integer, "instanceSize ipuLinkDomainSize"),
            (Boolean, "gatewayMode gatewayMultiReadServiceTable"),
            (Text, "ipuLinkConfiguration ipuLinkTopology syncConfiguration"),
        ],
    ),
    (
        "an element-wise operation",
        &[
            (
                Boolean,
                "enableExpressionOptimizations enableGenerateCodelet enableVectorBroadcastOptimisations \
                 forceGenerateCodelet optimizeForSpeed",
            ),
            (Real, "scaleFloatToHalfTolerance"),
        ],
    ),
    ("a reduction", &[(PRECISION, "accumType.interTile accumType.inVertex")]),
    (
        "a slice",
        &[
            (
                Boolean,
                "indicesAreSorted internal.alwaysIncludeBaseRearrangementCost paddingIndexUsed remapOutOfBoundIndices usedForSlice usedForUpdate validateIndices",
            ),
            (Real, "availableMemoryProportion"),
            (
                Text,
                "indicesDistribution operationForUpdate partialType planConstraints planMinimisationTarget",
            ),
        ],
    ),
    (
        "a matrix multiplication",
        &[
            (
                Boolean,
                "disableSRForAMPVertices enableFastReduce enableMultiStageReduce gatherOutput inputRHSIsPreArranged \
                 remapOutputTensor use128BitConvUnitLoad",
            ),
            (Real, "availableMemoryProportion"),
            (PRECISION, "partialsType"),
            (Text, "fullyConnectedPass planConstraints"),
        ],
    ),
    ("a collective", &[(Text, "method")]),
];

pub fn check(owner: &str, flags: &OptionFlags) -> Result<()> {
    let found = KNOWN.iter().find(|(known, _)| *known == owner);
    options::check(
        flags,
        found.ok_or_else(|| error!(Unsupported, "this libpoplar has no options for {owner}"))?.1,
        owner,
    )
}

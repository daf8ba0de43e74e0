"""The instance types that have no scores, because they have no steady speed."""

import re

# By vendor. OVH's t1-45 and Google's t2d-standard-2 are not among them.
_BURSTABLE = (
    r"(aws/)?(t[1-9]\.\w+|t3a(\.\w+)?|t4g(\.\w+)?|t[23])",
    r"(azure/)?(standard[_ ])?b\d+[a-z]*([_ ]?v\d)?",
    r"(gcp/)?(e2-(micro|small|medium)|f1-micro|g1-small)",
    r"(alicloud/)?ecs\.(t5|t6|e)-.*",
)
_SHARED = (
    r"(hcloud/)?(cx|cpx|cax)\d+",
    r"(vultr/)?(vc2|vhf|vhp)-.*",
    r"(ovh/)?d2-\d+",
)


def why_unsteady(name: str) -> str | None:
    """Returns why an instance or a family cannot be predicted, if it is burstable or shares its cores."""
    if re.fullmatch("|".join(_BURSTABLE), name.strip().lower()):
        return "is burstable: its speed depends on the CPU credits that it has saved, so it has no scores"
    if re.fullmatch("|".join(_SHARED), name.strip().lower()):
        return "shares its cores with other tenants: its speed depends on their load, so it has no scores"
    return None

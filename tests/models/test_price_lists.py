"""Lists of prices in the layouts that people download. The prices are made up."""

import pytest

from mica_phase import MicaPhaseError
from mica_phase.models.scored.burstable import why_unsteady
from mica_phase.models.scored.catalogue import find_table, find_target
from mica_phase.models.scored.machine_facts import instance_key
from mica_phase.models.scored.price_lists import Offer, read_offers
from mica_phase.models.scored.prices import PriceList

SKYPILOT_AWS = """\
InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,GpuInfo,Price,SpotPrice,Region,AvailabilityZone,Arch
c7g.large,,,2.0,4.0,,0.08,0.03,us-east-1,use1-az1,arm64
c7g.large,,,2.0,4.0,,0.08,0.02,us-east-1,use1-az2,arm64
c7g.large,,,2.0,4.0,,0.07,,eu-north-1,eun1-az1,arm64
g5.xlarge,A10G,1.0,4.0,16.0,"{'Gpus': [{'Name': 'A10G', 'Count': 1}], 'TotalGpuMemoryInMiB': 24576}",1.0,0.0,us-east-1,use1-az1,x86_64
t3.large,,,2.0,8.0,,0.05,0.01,us-east-1,use1-az1,x86_64
"""  # noqa: E501
SKYPILOT_GCP = """\
InstanceType,vCPUs,MemoryGiB,AcceleratorName,AcceleratorCount,GpuInfo,Region,AvailabilityZone,Price,SpotPrice
c2d-standard-2,2.0,8.0,,,,us-central1,us-central1-a,0.09,0.02
a2-highgpu-1g,12.0,85.0,,,,us-central1,us-central1-a,0.7,0.2
g2-standard-4,4.0,16.0,,,,us-central1,us-central1-a,0.15,0.05
,,,A100,1,A100,us-central1,us-central1-a,2.9,0.9
"""
VANTAGE_AWS = """\
"Name","API Name","Instance Memory","vCPUs","On Demand","Linux Reserved cost","Linux Spot Minimum cost","Windows On Demand cost"
"C7G Large","c7g.large","4.0 GiB","2 vCPUs","$0.0800 hourly","$0.0500 hourly","$0.0300 hourly","unavailable"
"M7I 48xlarge","m7i.48xlarge","768.0 GiB","192 vCPUs","$7,300.00 monthly","unavailable","unavailable","$18.0000 hourly"
"""  # noqa: E501
VANTAGE_AZURE = """\
Name,API Name,Instance Memory,vCPUs,Linux On Demand cost,Linux Savings Plan,Linux Spot cost,Windows On Demand cost
Standard D2as v5,D2as v5,8 GiB,2 vCPUs,€0.0900 hourly,€0.06 hourly,€0.0100 hourly,€0.2 hourly
"""


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "prices.csv").write_text(text, encoding)
        return path

    return save


def price_list(path, region=(), spot=False):
    prices = PriceList.of(path, find_table(None).machines, region=region, spot=spot)
    return {instance: offer for (_, instance), offer in prices.by_instance.items()}, " ".join(prices.warnings([]))


def test_skypilot_gives_the_cheapest_zone_of_the_regions_that_are_asked_for(saved):
    path = saved(SKYPILOT_AWS)
    offers, warnings = price_list(path)
    assert offers["c7g.large"] == Offer("c7g.large", 0.07, "eu-north-1")
    assert "2 regions" in warnings
    assert "burstable or shared cores, such as t3.large" in warnings
    offers, warnings = price_list(path, region="US-East-1")
    assert {name: offer.price for name, offer in offers.items()} == {"c7g.large": 0.08, "g5.xlarge": 1}
    assert "regions" not in warnings
    assert price_list(path, spot=True)[0] == {"c7g.large": Offer("c7g.large", 0.02, "us-east-1")}


def test_a_price_that_leaves_out_the_gpus_is_not_taken(saved):
    assert [offer.instance for offer in read_offers(saved(SKYPILOT_GCP))] == ["c2d-standard-2"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_vantage_gives_linux_on_demand_or_spot_prices_per_hour(saved, encoding):
    path = saved(VANTAGE_AWS, encoding)
    assert read_offers(path) == [Offer("c7g.large", 0.08), Offer("m7i.48xlarge", 10)]
    assert read_offers(path, spot=True) == [Offer("c7g.large", 0.03)]


def test_vantage_spells_azure_in_its_own_way(saved):
    assert price_list(saved(VANTAGE_AZURE))[0] == {"Standard_D2as_v5": Offer("D2as v5", 0.09)}
    assert price_list(saved(VANTAGE_AZURE), spot=True)[0]["Standard_D2as_v5"].price == 0.01


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SKYPILOT_AWS, {"region": "us-east-9"}, "no region 'us-east-9'; choose from eu-north-1, us-east-1"),
        (SKYPILOT_AWS, {"region": "eu-north-1", "spot": True}, "no spot price"),
        (VANTAGE_AWS, {"region": "us-east-1"}, "no column region; leave out --region"),
        (VANTAGE_AWS.replace("0800 hourly", "0400 hourly / vCPU"), {}, "line 2: .* per instance"),
        (VANTAGE_AWS.replace("0800 hourly", "00002 per sec"), {}, "line 2: .* hourly"),
        ("instance,price\nc7g.large,1\n", {"spot": True}, "no column of spot prices"),
        ("instance,price\nt4g.small,1\n", {}, "t4g.small is burstable"),
    ],
)
def test_a_list_that_cannot_answer_says_why(saved, text, options, message):
    with pytest.raises(MicaPhaseError, match=message):
        price_list(saved(text), **options)


def test_no_two_instances_are_taken_for_each_other():
    names = set(find_table(None).load.instances.names)
    assert len({instance_key(name) for name in names}) == len(names)
    assert find_target("d2as v5", None).instances == find_target("Standard_D2as_v5", None).instances != []


def test_no_scored_instance_counts_as_burstable():
    assert [name for name in find_table(None).load.instances.names if why_unsteady(name)] == []

from setuptools import Distribution, setup


class DistributionWithData(Distribution):
    """Makes an editable install copy `msta3d.pth` too; setuptools skips data files otherwise."""

    has_data = Distribution.has_data_files


setup(distclass=DistributionWithData)

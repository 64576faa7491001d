"""Packaging. Its one unusual job is to put the start-up hook's .pth file in site-packages."""

from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

START_UP_FILE = "fairseq_delib_hook.pth"
README = Path(__file__).with_name("README.md")


class BuildWithStartUpFile(build_py):
    def run(self) -> None:
        super().run()
        # An editable install discards the build folder, and ships what is in the install folder.
        install = self.get_finalized_command("install")
        folder = install.install_lib if self.editable_mode else self.build_lib
        self.copy_file(START_UP_FILE, str(Path(folder, START_UP_FILE)))


setup(
    name="fairseq-delib",
    version="0.1.0",
    description="Deliberation networks for fairseq: draft a translation, then polish it",
    long_description=README.read_text(encoding="utf-8") if README.exists() else "",
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    # This makes an editable install a plain path entry, not an import hook that slows start-up.
    package_dir={"": "."},
    packages=find_packages(include=["fairseq_delib", "fairseq_delib.*"]),
    py_modules=["fairseq_delib_hook"],
    package_data={"fairseq_delib": ["py.typed", "report/templates/*"]},
    install_requires=[
        "defusedxml",
        "fairseq==0.12.2",
        "filelock",
        "jinja2",
        "matplotlib",
        "numpy>=1.26",
        "onnx",
        "onnxruntime",
        "platformdirs",
        "regex",
        "rouge-score",
        "sacrebleu>=2",
        "sacremoses",
        "sentencepiece",
        "subword-nmt",
        "tensorboardX",
        "torch>=2.6",  # the first release that loads checkpoints safely by default
        "tqdm",
    ],
    extras_require={
        "test": [
            "hypothesis",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-defusedxml",
        ],
        "benchmark": ["ctranslate2"],
    },
    entry_points={"console_scripts": ["fairseq-delib = fairseq_delib.cli.main:main"]},
    cmdclass={"build_py": BuildWithStartUpFile},
)

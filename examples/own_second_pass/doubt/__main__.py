"""`python -m doubt` is `fairseq-delib`, with this plugin's architectures registered."""

import sys

from fairseq_delib.cli.main import main

sys.exit(main())

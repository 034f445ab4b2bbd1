"""Every step and audit searches the same few photographs for a face. In a session, MTCNN sees each of them once."""

import json
import os
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

import numpy as np
from facenet_pytorch.models.utils import detect_face as mtcnn

FOLDER = "CUVBENCH_TEST_FACES"
"""The variable that names the folder which the tests' processes share."""
_detect = mtcnn.detect_face


def remember_faces(setattr=setattr):
    setattr(mtcnn, "detect_face", _detect_once)


def _detect_once(photo, smallest, *networks_and_settings):
    settings = repr((photo.shape, smallest, networks_and_settings[3:])).encode()
    file = Path(os.environ[FOLDER], sha256(photo.numpy().tobytes() + settings).hexdigest())
    if not file.exists():
        found = [(part.tolist(), part.shape) for part in _detect(photo, smallest, *networks_and_settings)]
        (draft := file.with_name(uuid4().hex)).write_text(json.dumps(found))
        draft.replace(file)
    return [np.array(numbers, object).reshape(shape) for numbers, shape in json.loads(file.read_text())]

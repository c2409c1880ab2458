"""A conversation with everything in it that a model should be shown."""

import base64
import random

PICTURE = base64.b64encode(random.Random(0).randbytes(150_000)).decode()
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}}
FILE = {"type": "file", "file": {"filename": "menu.pdf", "file_data": "data:application/pdf;base64,TUVOVQ=="}}
CHAT = [
    {"role": "system", "content": "Answer as a tea master."},
    {"role": "user", "content": [FILE, {"type": "text", "text": "I am allergic to mint."}]},
    {"role": "assistant", "content": "Noted, no mint."},
    {"role": "user", "content": [{"type": "text", "text": "Which of these should I drink?"}, IMAGE]},
]
PARTS = ("tea master", "allergic to mint", "Noted, no mint", "Which of these", PICTURE, "TUVOVQ==")

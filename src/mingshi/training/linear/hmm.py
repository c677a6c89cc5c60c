"""The `hmm` recipe."""

from mingshi.errors import SettingError
from mingshi.linear.hmm import Smoothing, count_hmm
from mingshi.scorer import Scorer
from mingshi.training.job import History, Job, Settings


class HmmSettings(Settings, frozen=True, kw_only=True):
    # "none" is the textbook model: 1e-10 in empty cells, and a uniform emission for unseen characters.
    smoothing: Smoothing = "witten-bell"

    def train(self, job: Job) -> tuple[Scorer, History]:
        if job.earlier is not None:
            raise SettingError("an HMM cannot train on from another model. Train it on all the data at once.")
        return count_hmm(job.examples, self.smoothing, job.lexicon), {}

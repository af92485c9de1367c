"""The simplification metrics in each supported language. The sentences here are model-written."""

import pytest

from simpletext_bench import score_lines

# For each language that the track announced, separated by "|": a source, its reference, the reference with one word
# changed, and an unrelated text.
TEXTS = {
    "en": "The drug markedly attenuated pain in most patients.|The drug eased the pain of most people a lot.|"
    "The drug eased the pain of many people a lot.|Bananas grow where it is warm.",
    "es": "El fármaco atenuó notablemente el dolor en los pacientes.|La medicina calmó mucho el dolor de la gente.|"
    "La medicina calmó bastante el dolor de la gente.|Los plátanos crecen donde hace calor.",
    "fr": "Le traitement a nettement atténué la douleur des patients.|Le remède a bien calmé la douleur des gens.|"
    "Le remède a bien calmé la douleur des malades.|Les bananes poussent au soleil.",
    "pt": "O fármaco atenuou acentuadamente a dor dos pacientes.|O remédio aliviou muito a dor das pessoas.|"
    "O remédio aliviou bastante a dor das pessoas.|Bananas crescem onde faz calor.",
    "de": "Das Präparat linderte bei Patienten die Schmerzen.|Das Mittel half den Leuten gut gegen Schmerzen.|"
    "Das Mittel half den Kranken gut gegen Schmerzen.|Bananen wachsen im Süden.",
    "ms": "Ubat itu mengurangkan kesakitan pesakit secara signifikan.|Ubat itu banyak membantu orang yang rasa sakit.|"
    "Ubat itu sangat membantu orang yang rasa sakit.|Pisang tumbuh di tempat panas.",
    "hr": "Pripravak je znatno ublažio bol u ispitanika.|Lijek je ljudima jako smanjio bol u tijelu.|"
    "Lijek je ljudima puno smanjio bol u tijelu.|Banane rastu na jugu.",
    "ru": "Препарат существенно купировал боль у пациентов.|Лекарство сильно уменьшило боль у этих людей.|"
    "Лекарство заметно уменьшило боль у этих людей.|Бананы растут на юге.",
    "fa": "این دارو درد بیماران را به طور معناداری تسکین داد.|این دارو درد مردم را خیلی کم کرد.|"
    "این دارو درد افراد را خیلی کم کرد.|موز در جای گرم می‌روید.",
    "ko": "해당 약물은 환자의 통증을 유의하게 경감시켰다.|이 약은 사람들의 아픔을 많이 줄여 주었다.|"
    "이 약은 사람들의 아픔을 크게 줄여 주었다.|바나나는 더운 곳에서 자란다.",
    "zh": "该制剂使受试者的疼痛显著缓解。|这种药让大家的疼痛减轻了很多。|这种药让病人的疼痛减轻了很多。|香蕉长在热带。",
    "ja": "当該薬剤は被験者の疼痛を有意に緩和した。|この薬でみんなの痛みがとても軽くなった。|"
    "この薬でみんなの痛みがかなり軽くなった。|バナナは南で育つ。",
    "th": "เภสัชภัณฑ์นี้บรรเทาอาการปวดของผู้ป่วยอย่างมีนัยสำคัญ|ยานี้ช่วยให้คนปวดน้อยลงมาก|ยานี้ทำให้คนปวดน้อยลงมาก|กล้วยชอบแดด",
}
OMITTED_KEYS = {"ko": {"lexical_complexity"}, "zh": {"lexical_complexity"}, "ja": {"lexical_complexity"}}
OMITTED_KEYS["th"] = {"lexical_complexity", "splits"}


@pytest.mark.parametrize("language", TEXTS)
def test_near_perfect_prediction_outscores_copy_and_unrelated_text(language):
    source, reference, near_perfect, unrelated = TEXTS[language].split("|")

    def compute_scores(prediction):
        return score_lines([prediction], [source], [[reference]], language, ["sari", "bleu"]).scores

    assert compute_scores(near_perfect)["sari"] > max(compute_scores(source)["sari"], compute_scores(unrelated)["sari"])
    assert compute_scores(reference)["bleu"] == 100


@pytest.mark.parametrize("language", ["en", "es", "hr", "ko", "zh", "ja", "th"])
def test_score_lines_omits_scores_that_do_not_support_language(language):
    source, reference, near_perfect, _ = TEXTS[language].split("|")
    keys = score_lines([near_perfect], [source], [[reference]], language).scores.keys()
    assert {"lexical_complexity", "splits"} - keys == OMITTED_KEYS.get(language, set())
    assert ("fkgl" in keys, "reading_ease" in keys) == (language == "en", language == "es")

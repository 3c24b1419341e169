"""Stop words that bm25s lacks.

Question words matter most: a story seldom holds them, so they would pass for rare and telling terms.
"""

STOP_WORDS = {
    "english": "whose many much would could might must shall also please tell explain describe compare trace "
    "whether what's who's cannot",
    "german": "wer wen wem wessen wann warum wieso weshalb wodurch womit wofür worauf woher wohin wovon "
    "worin viele wurde wurden",
    "spanish": "quién quiénes cuál cuáles cuándo dónde cómo cuánto cuánta cuántos cuántas",
    "french": "quel quelle quels quelles quoi quand où comment pourquoi combien",
    "portuguese": "quais onde quanto quanta quantos quantas porque",
    "italian": "cosa quando quali qual",
    "turkish": "hangi hangisi hangisidir nedir neydi nelerdir neyi neye kimdir kimdi kimin kaç kaçtır nereye",
    "vietnamese": "ai gì nào đâu sao bao nhiêu là của và các những được đã có một cho với này đó thì mà",
    "russian": "какая какое какие каких каком какую какого каким какому каков какова каково каковы сколько "
    "почему кем кого кому откуда",
    "greek": "ο η το οι τα του της των τον την τη τους τις και να σε στο στη στην στον στα στις στους με για "
    "από που ότι είναι ήταν ένα μια ένας τι ποιος ποια ποιο ποιοι ποιες ποιον ποιου ποιους πότε πού πώς "
    "γιατί πόσο πόσα πόσοι πόσες πόσους",
    "arabic": "في من على إلى عن أن إن التي الذي هو هي ما ماذا متى أين كيف لماذا كم هل أي كان كانت مع "
    "هذا هذه ذلك و أو تم",
    "hindi": "का के की को में से पर ने और है हैं था थे थी एक यह वह लिए किया गया क्या कौन कब कहाँ कहां क्यों कैसे "
    "किस किसने किसे किसके किसका किसकी किन कितने कितना कितनी सा सी",
}
